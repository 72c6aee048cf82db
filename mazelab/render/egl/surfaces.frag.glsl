// Pass 2: each pixel's wall, sky or floor.

uniform isampler2D hits;

flat in ivec2 tile;
flat in vec4 camera;
flat in int env;
flat in ivec2 size;

layout(location = 0) out vec4 colour;
#if HAS_GEOMETRY
layout(location = 1) out vec4 geometry;  // depth, class
#endif

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy) - tile * ivec2(WIDTH, HEIGHT);
    ivec4 hit = texelFetch(hits, ivec2(gl_FragCoord.x, tile.y), 0);
    float depth = intBitsToFloat(hit.x), slope = row_slope(pixel.y);
    float v = 1.0 - EYE_HEIGHT + slope * depth;
    float picture_v = (v - 0.5) / PICTURE_SIDE + 0.5;
    int at, label, light = hit.w & 511;

    if (v < 0.0) {
        at = SKY_AT + pixel.y * SKY_STRIDE + (hit.w >> 10);
        label = CLASS_SKY;
        light = 256;
        depth = SKY_DEPTH;
    } else if (v >= 1.0) {
        depth = EYE_HEIGHT / slope;
        vec2 point = camera.xy + ray_direction(camera, pixel.x) * depth;
        int cell = env * LEVEL_STRIDE + HEADER + int(point.y) * size.x + int(point.x);
        int word = element(levels, cell).x;
        int side = side_for(min(FX / depth, FLOOR_SHARPNESS * FY / (depth * depth)), SIZE);
        at = (FIRST_FLOOR + ((word >> FLOOR_SHIFT) & THEME_MASK)) * 4 * SIZE * SIZE
            + column_at(SIZE, side, side, fract(point.x)) + int(fract(point.y) * side);
        label = CLASS_FLOOR;
        light = int(256.0 / (1.0 + FADE * depth));
    } else if (hit.z >= 0 && picture_v >= 0.0 && picture_v < 1.0) {
        at = hit.z + texel_row(picture_v, side_for(FY / depth * PICTURE_SIDE, PICTURE_SIZE));
        label = CLASS_PICTURE;
    } else {
        at = hit.y + texel_row(v, side_for(FY / depth, SIZE));
        label = (hit.w & 512) != 0 ? CLASS_DOOR : CLASS_WALL;
    }

    colour = floor(unpacked(element(texels, at).x) * (light / 256.0)) / 255.0;
#if HAS_GEOMETRY
    geometry = vec4(depth, label, 0.0, 1.0);
#endif
}
