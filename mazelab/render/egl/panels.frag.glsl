// Pass 3: objects, fences and barred doors, blended far to near wherever no wall hides them.

uniform isampler2D hits;

flat in ivec2 tile;
flat in vec4 ends;
flat in vec4 shape;
flat in float label;

layout(location = 0) out vec4 colour;
#if HAS_GEOMETRY
layout(location = 1) out vec4 geometry;
#endif

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy) - tile * ivec2(WIDTH, HEIGHT);
    float wall_depth = intBitsToFloat(texelFetch(hits, ivec2(gl_FragCoord.x, tile.y), 0).x);
    float slope = column_slope(pixel.x), crossing = ends.z - slope * ends.w;
    float u = (slope * ends.y - ends.x) / crossing;
    float depth = ends.y + u * ends.w;
    float v = (shape.y - EYE_HEIGHT + row_slope(pixel.y) * depth) / shape.z;
    if (!(u >= shape.x && u < 1.0 && v >= 0.0 && v < 1.0 && depth > NEAR && depth < wall_depth)) {
        discard;
    }

    int wide = side_for(abs(crossing) * FX / depth, SIZE);
    int high = side_for(FY / depth * shape.z, SIZE);
    int at = int(shape.w) * 4 * SIZE * SIZE + column_at(SIZE, wide, high, u) + texel_row(v, high);
    colour = unpacked(element(texels, at).x) / 255.0;
#if HAS_GEOMETRY
    geometry = colour.a > 0.5 ? vec4(depth, label, 0.0, 1.0) : vec4(0.0);
#endif
}
