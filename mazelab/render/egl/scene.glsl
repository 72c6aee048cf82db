// Shared by every shader. The renderer defines the constants.

uniform isampler2D cameras;  // two texels per frame drawn: (x, y, cos, sin), (env, sky, 0, 0)
uniform isampler2D levels;
uniform isampler2D openings;
uniform isampler2D texels;

// Each of those is a flat array, laid out in rows of 2^ROW_BITS.
ivec4 element(isampler2D array, int index) {
    return texelFetch(array, ivec2(index & ((1 << ROW_BITS) - 1), index >> ROW_BITS), 0);
}

// Frames are tiles of the target, TILES_ACROSS to a row.
ivec2 tile_of(int frame) {
    return ivec2(uint(frame) % uint(TILES_ACROSS), uint(frame) / uint(TILES_ACROSS));
}

float column_slope(int column) { return (float(column) + 0.5 - 0.5 * WIDTH) / FX; }
float row_slope(int row) { return (float(row) + 0.5 - 0.5 * HEIGHT) / FY; }

vec2 ray_direction(vec4 camera, int column) {
    return camera.zw + vec2(camera.w, -camera.z) * column_slope(column);
}

// The side of the largest copy of a texture whose texels are no smaller than pixels.
int side_for(float pixels, int size) {
    return int(intBitsToFloat(floatBitsToInt(clamp(pixels, 1.0, float(size))) & 0x7F800000));
}

// Where a column of texels starts within a rip map.
int column_at(int size, int wide, int high, float u) {
    return (2 * size - 2 * wide) * 2 * size + (2 * size - 2 * high) * wide + int(u * wide) * high;
}

int texel_row(float v, int high) { return int((INSET + v * (1.0 - 2.0 * INSET)) * high); }

vec4 unpacked(int texel) { return vec4((ivec4(texel) >> ivec4(0, 8, 16, 24)) & 255); }
