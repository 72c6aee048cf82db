// Four pixels to an invocation, so that each writes whole words of the caller's packed arrays.

uniform isampler2D hits;
uniform isampler2D panels;        // four texels each; see `mazelab.render.panels`
uniform isampler2D band_starts;   // a frame has BANDS bands of columns, and each has a run of
uniform isampler2D band_panels;   // panels' numbers, farthest first
uniform ivec3 starts;             // the first word of RGB, depth and segmentation; -1 if unwanted
uniform int first_in_queue;

layout(std430, binding = 0) readonly buffer Queue { uint queue[]; };  // tiles, numbered by chunk
layout(std430, binding = 1) writeonly buffer Frames { uint words[]; };

struct Pixel {
    uint colour;
    float depth;
    uint label;
};

uint dimmed(uint texel, int light) {
    uint red_blue = (texel & 0xFF00FFu) * uint(light), green = (texel & 0xFF00u) * uint(light);
    return ((red_blue & 0xFF00FF00u) | (green & 0xFF0000u)) >> 8;
}

int texel_row(float v, int high) { return int((INSET + v * (1.0 - 2.0 * INSET)) * high); }

// A ray is (right, ahead, up) in the agent's frame, and its part along the camera's axis is 1.
Pixel surface(Camera camera, vec3 ray, Upright hit, int sky_at) {
    float drop = WALL_HEIGHT - EYE_HEIGHT - ray.z * hit.depth;
    float picture_v = (drop - WALL_HEIGHT / 2.0) / PICTURE_SIDE + 0.5;
    int at = sky_at, light = 256;
    Pixel pixel = Pixel(0u, SKY_DEPTH, CLASS_SKY);
    if (drop >= WALL_HEIGHT) {
        float depth = EYE_HEIGHT / -ray.z;
        vec2 point = camera.position + on_map(camera, ray.x, ray.y) * depth;
        int cell = HEADER + int(point.y) * camera.level_size.x + int(point.x);
        int theme = element(levels, camera.env * LEVEL_STRIDE + cell).x >> FLOOR_SHIFT;
        int side = side_for(min(FX, FLOOR_SHARPNESS * FY / depth) / depth, TEXTURE_SIZE);
        at = (FIRST_FLOOR + drawn_texture(theme, camera.floor_draw, FLOOR_COUNT)) * TEXTURE_WORDS
            + column_at(TEXTURE_SIZE, side, side, fract(point.x)) + int(fract(point.y) * side);
        light = int(FLOOR_LIGHT / (1.0 + FADE * depth));
        pixel = Pixel(0u, depth, CLASS_FLOOR);
    } else if (drop >= 0.0) {
        bool is_picture = hit.picture_at >= 0 && picture_v >= 0.0 && picture_v < 1.0;
        int high = is_picture ? side_for(hit.pixels_high * PICTURE_SIDE, PICTURE_SIZE)
                              : side_for(hit.pixels_high * WALL_HEIGHT, TEXTURE_SIZE);
        at = is_picture ? hit.picture_at + texel_row(picture_v, high)
                        : hit.wall_at + texel_row(drop / WALL_HEIGHT, high);
        light = hit.light;
        uint label = is_picture ? CLASS_PICTURE : hit.is_door ? CLASS_DOOR : CLASS_WALL;
        pixel = Pixel(0u, hit.depth, label);
    }
    pixel.colour = dimmed(uint(element(texels, at).x), light);
    return pixel;
}

void paint_panel(inout Pixel pixel, int number, vec3 ray, float wall_depth, float steepness) {
    vec4 ends = intBitsToFloat(element(panels, 4 * number));  // right, ahead, and their spans
    ivec4 shape = element(panels, 4 * number + 1);            // hidden, top, tall, texture
    float hidden = intBitsToFloat(shape.x), tall = intBitsToFloat(shape.z);
    float crossing = ends.z * ray.y - ray.x * ends.w;
    float u = (ray.x * ends.y - ray.y * ends.x) / crossing;
    float depth = (ends.y * ends.z - ends.x * ends.w) / crossing;
    float v = (intBitsToFloat(shape.y) - EYE_HEIGHT - depth * ray.z) / tall;
    if (u >= hidden && u < 1.0 && v >= 0.0 && v < 1.0 && depth > NEAR && depth < wall_depth) {
        float slant = min(abs(crossing) / (length(ends.zw) * steepness), 1.0);
        int wide = side_for(abs(crossing) * FX / depth, TEXTURE_SIZE);
        int high = side_for(FY * slant / depth * tall, TEXTURE_SIZE);
        int at = shape.w * TEXTURE_WORDS + column_at(TEXTURE_SIZE, wide, high, u);
        uint over = uint(element(texels, at + texel_row(v, high)).x);
        int alpha = int(over >> 24);
        pixel.colour = (over & 0xFFFFFFu) + dimmed(pixel.colour, 256 - alpha - (alpha >> 7));
        if (HAS_GEOMETRY != 0 && alpha >= 128) {
            pixel.depth = depth;
            pixel.label = uint(element(panels, 4 * number + 2).x);
        }
    }
}

Pixel draw(Camera camera, int frame, uint quad, uint part) {
    // Where a quad is within one row, this lets the compiler share all that depends on the row.
    uint index = min(4u * quad + part, uint(FRAME_WIDTH * FRAME_HEIGHT - 1));
    int row = int((FRAME_WIDTH % 4 == 0 ? 4u * quad : index) / uint(FRAME_WIDTH));
    int column = int(index) - row * FRAME_WIDTH;
#if IS_PITCHED
    vec2 pitch = camera.pitch;
    vec3 ray = vec3(column_slope(column), pitch + row_slope(row) * vec2(pitch.y, -pitch.x));
    float steepness = max(abs(ray.z * pitch.y), 1e-9);
    float limit = (ray.z > 0.0 ? WALL_HEIGHT - EYE_HEIGHT : EYE_HEIGHT) / max(abs(ray.z), 1e-9);
    Upright hit = cast_ray(camera, on_map(camera, ray.x, ray.y), limit, steepness);

    float slope = ray.z * inversesqrt(camera.sky_roundness * ray.x * ray.x + ray.y * ray.y + 1e-12);
    float excess = slope - TOP_SLOPE;
    float sky_row = excess > 0.0 ? SKY_CAP_ROWS / (1.0 + excess) : SKY_CAP_ROWS - excess * FY;
    int sky = (int(clamp(sky_row, 0.0, SKY_ROWS - 1.0)) - SKY_CAP_ROWS) * SKY_STRIDE
        + sky_column(camera, atan(ray.x, ray.y == 0.0 ? 1e-9 : ray.y));
#else
    vec3 ray = vec3(column_slope(column), 1.0, -row_slope(row));
    float steepness = 1e-9;
    ivec4 stored = texelFetch(hits, ivec2(column, frame - first_frame), 0);
    float depth = intBitsToFloat(stored.x);
    Upright hit = Upright(
        depth, stored.y, stored.z, stored.w & 511, (stored.w & 512) != 0, FY / depth
    );
    int sky = row * SKY_STRIDE + (stored.w >> 10);
#endif
    Pixel pixel = surface(camera, ray, hit, camera.sky_at + sky);
#if HAS_PANELS
    int band = frame * BANDS + column * BANDS / FRAME_WIDTH;
    int end = element(band_starts, band + 1).x;
    for (int entry = element(band_starts, band).x; entry < end; entry++) {
        paint_panel(pixel, element(band_panels, entry).x, ray, hit.depth, steepness);
    }
#endif
    return pixel;
}

void main() {
    uint tile = queue[first_in_queue + int(gl_WorkGroupID.x)];
    int frame = first_frame + int(tile / uint(TILES));
    uint quad = tile % uint(TILES) * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    if (quad >= uint(QUADS)) return;
    Camera camera = camera_of(frame);
    Pixel a = draw(camera, frame, quad, 0u);
    Pixel b = draw(camera, frame, quad, 1u);
    Pixel c = draw(camera, frame, quad, 2u);
    Pixel d = draw(camera, frame, quad, 3u);

    int at = (frame - first_frame) * QUADS + int(quad);
    if (starts.x >= 0) {
        words[starts.x + 3 * at] = a.colour | b.colour << 24;
        words[starts.x + 3 * at + 1] = b.colour >> 8 | c.colour << 16;
        words[starts.x + 3 * at + 2] = c.colour >> 16 | d.colour << 8;
    }
#if HAS_GEOMETRY
    if (starts.y >= 0) {
        uvec4 depths = floatBitsToUint(vec4(a.depth, b.depth, c.depth, d.depth));
        for (int i = 0; i < 4; i++) words[starts.y + 4 * at + i] = depths[i];
    }
    if (starts.z >= 0) {
        words[starts.z + at] = a.label | b.label << 8 | c.label << 16 | d.label << 24;
    }
#endif
}
