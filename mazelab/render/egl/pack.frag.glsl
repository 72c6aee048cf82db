// Pass 4: lay the tiles out as the caller's arrays are, so that the read-back is a plain copy.
// Each fragment is four bytes: first of every RGB frame, then of depth, then of segmentation.

uniform sampler2D colours;
uniform sampler2D geometries;
uniform ivec2 starts;  // the first word of depth, and of segmentation

out uint word;

ivec2 place(uint pixel) {
    uint frame = pixel / uint(WIDTH * HEIGHT), within = pixel % uint(WIDTH * HEIGHT);
    ivec2 in_tile = ivec2(within % uint(WIDTH), within / uint(WIDTH));
    return tile_of(int(frame)) * ivec2(WIDTH, HEIGHT) + in_tile;
}

uint rgb(uint pixel) {
    uvec3 bytes = uvec3(texelFetch(colours, place(pixel), 0).rgb * 255.0 + 0.5);
    return bytes.r | bytes.g << 8 | bytes.b << 16;
}

void main() {
    int index = (int(gl_FragCoord.y) << ROW_BITS) + int(gl_FragCoord.x);
#if HAS_GEOMETRY
    if (index >= starts.y) {
        word = 0u;
        for (int i = 0; i < 4; i++) {
            word |= uint(texelFetch(geometries, place(uint(4 * (index - starts.y) + i)), 0).g) << 8 * i;
        }
        return;
    }
    if (index >= starts.x) {
        word = floatBitsToUint(texelFetch(geometries, place(uint(index - starts.x)), 0).r);
        return;
    }
#endif
    uint pixel = 4u * uint(index) / 3u, skipped = 8u * (4u * uint(index) % 3u);
    word = rgb(pixel) >> skipped | rgb(pixel + 1u) << (24u - skipped);
}
