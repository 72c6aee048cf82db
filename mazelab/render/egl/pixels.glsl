// Four pixels to an invocation, so that each writes whole words of the caller's packed arrays.

uniform isampler2D hits;
uniform isampler2D flash;         // the light that firing adds to each pixel
uniform isampler2D panels;        // four texels each; see `mazelab.render.panels`
uniform isampler2D band_starts;   // a frame has BANDS bands of columns, and each has a run of
uniform isampler2D band_panels;   // panels' numbers, in the order of painting
uniform ivec3 starts;             // the first word of RGB, depth and segmentation; -1 if unwanted
uniform int first_in_queue;

layout(std430, binding = 0) readonly buffer Queue { uint queue[]; };  // tiles, numbered by chunk
layout(std430, binding = 1) writeonly buffer Frames { uint words[]; };

struct Pixel {
    uint colour;
    float depth;
    int label;
    float limit;  // the depth beyond which panels are hidden
};

uint dim(uint texel, int light) {
    uint red_blue = (texel & 0xFF00FFu) * uint(light), green = (texel & 0xFF00u) * uint(light);
    return ((red_blue & 0xFF00FF00u) | (green & 0xFF0000u)) >> 8;
}

int texel_row(float v, int high) { return int((INSET + v * (1.0 - 2.0 * INSET)) * high); }

// A ray is (right, ahead, up) in the agent's frame, and its part along the camera's axis is 1.
Pixel surface(Camera camera, vec3 ray, Upright hit, int sky_at) {
    float drop = WALL_HEIGHT - camera.eye_height - ray.z * hit.depth;
    float picture_v = (drop - WALL_HEIGHT / 2.0) / PICTURE_SIDE + 0.5;
    int at = sky_at, light = 256;
    Pixel pixel = Pixel(0u, SKY_DEPTH, CLASS_SKY, SKY_DEPTH);
    bool is_floor = drop >= WALL_HEIGHT;
    if (is_floor || (HAS_CEILING != 0 && drop < 0.0)) {
        float gap = is_floor ? camera.eye_height : WALL_HEIGHT - camera.eye_height;
        float depth = min(gap / abs(ray.z), SKY_DEPTH);
        vec2 point = camera.position + on_map(camera, ray.x, ray.y) * depth;
        int cell = HEADER + int(point.y) * camera.level_size.x + int(point.x);
        int theme = element(levels, camera.level_at + cell).x >> FLOOR_SHIFT;
        int floor_texture = FIRST_FLOOR + drawn_texture(theme, camera.floor_draw, FLOOR_COUNT);
        float sharpness = FLOOR_SHARPNESS * (gap / EYE_HEIGHT);
        int side = side_for(min(FX, sharpness * FY / depth) / depth, TEXTURE_SIZE);
        at = (is_floor ? floor_texture : CEILING) * TEXTURE_WORDS
            + column_at(TEXTURE_SIZE, side, side, fract(point.x)) + int(fract(point.y) * side);
        light = int(FLOOR_LIGHT / (1.0 + FADE * depth));
        pixel = is_floor ? Pixel(0u, depth, CLASS_FLOOR, hit.depth)
                         : Pixel(0u, depth, CLASS_CEILING, depth);
    } else if (drop >= 0.0) {
        bool is_picture = hit.picture_at >= 0 && picture_v >= 0.0 && picture_v < 1.0;
        int high = is_picture ? side_for(hit.pixels_high * PICTURE_SIDE, PICTURE_SIZE)
                              : side_for(hit.pixels_high * WALL_HEIGHT, TEXTURE_SIZE);
        at = is_picture ? hit.picture_at + texel_row(picture_v, high)
                        : hit.wall_at + texel_row(drop / WALL_HEIGHT, high);
        light = hit.light;
        int label = is_picture ? CLASS_PICTURE : hit.is_door ? CLASS_DOOR : CLASS_WALL;
        pixel = Pixel(0u, hit.depth, label, hit.depth);
    }
    pixel.colour = dim(uint(element(texels, at).x), light);
    return pixel;
}

void paint_panel(inout Pixel pixel, Camera camera, int number, vec3 ray, float steepness) {
    vec4 ends = intBitsToFloat(element(panels, 4 * number));  // right, ahead, and their spans
    ivec4 shape = element(panels, 4 * number + 1);            // hidden, top, tall, texture
    float hidden = intBitsToFloat(shape.x), tall = intBitsToFloat(shape.z);
    float crossing = ends.z * ray.y - ray.x * ends.w;
    float u = (ray.x * ends.y - ray.y * ends.x) / crossing;
    float depth = (ends.y * ends.z - ends.x * ends.w) / crossing;
    float v = (intBitsToFloat(shape.y) - camera.eye_height - depth * ray.z) / tall;
    if (!(u >= hidden && u < 1.0 && v >= 0.0 && v < 1.0 && depth < pixel.limit)) return;
    ivec4 kind = element(panels, 4 * number + 2);  // label, role, repeats, light
    bool is_wall = kind.y >= OTHER_WALL;
    if (depth <= (is_wall ? WALL_NEAR : NEAR)) return;

    float repeats = is_wall ? intBitsToFloat(kind.z) : 1.0;
    float slant = min(abs(crossing) / (length(ends.zw) * steepness), 1.0);
    int wide = side_for(abs(crossing) * FX / (depth * repeats), TEXTURE_SIZE);
    int high = side_for(FY * slant / depth * tall, TEXTURE_SIZE);
    int at = shape.w * TEXTURE_WORDS + column_at(TEXTURE_SIZE, wide, high, fract(u * repeats));
    uint over = uint(element(texels, at + texel_row(v, high)).x);
    int alpha = int(over >> 24);
    if (is_wall) over = dim(over, int(intBitsToFloat(kind.w) / (1.0 + FADE * depth)));
    pixel.colour = (over & 0xFFFFFFu) + dim(pixel.colour, 256 - alpha - (alpha >> 7));
    if (alpha >= 128) {
        pixel.depth = depth;
        pixel.label = kind.x;
        if (kind.y != LOOSE) pixel.limit = depth;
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
    float limit = (ray.z > 0.0 ? WALL_HEIGHT - camera.eye_height : camera.eye_height)
        / max(abs(ray.z), 1e-9);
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
    int band = frame * (BANDS + 1) + column * BANDS / FRAME_WIDTH;
    int end = element(band_starts, band + 1).x;
    for (int entry = element(band_starts, band).x; entry < end; entry++) {
        paint_panel(pixel, camera, element(band_panels, entry).x, ray, steepness);
    }
    if (camera.is_firing) {
        vec4 light = unpackUnorm4x8(uint(element(flash, int(index)).x));
        pixel.colour = packUnorm4x8(unpackUnorm4x8(pixel.colour) + light);
    }
#endif
#if BORDER_WIDTH
    int inset = min(min(row, FRAME_HEIGHT - 1 - row), min(column, FRAME_WIDTH - 1 - column));
    if (camera.border != 0u && inset < BORDER_WIDTH) pixel.colour = camera.border & 0xFFFFFFu;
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
        words[starts.z + at] = uint(a.label | b.label << 8 | c.label << 16 | d.label << 24);
    }
#endif
}
