// Pass 1: one ray per column of every frame, cell by cell, to a wall or a plain door.

flat in ivec2 tile;
flat in vec4 camera;
flat in int env;
flat in ivec2 size;
flat in float sky_start;

// depth; the wall's column of texels; the picture's, or -1; light | is_door << 9 | sky << 10
out ivec4 hit;

void main() {
    int column = int(gl_FragCoord.x) - tile.x * WIDTH;
    int level = env * LEVEL_STRIDE;
    vec2 ray = ray_direction(camera, column);
    ray = mix(ray, vec2(1e-6), lessThan(abs(ray), vec2(1e-6)));
    vec2 per = abs(1.0 / ray);
    vec2 next = mix(fract(camera.xy), 1.0 - fract(camera.xy), greaterThan(ray, vec2(0.0))) * per;
    ivec2 stride = ivec2(sign(ray)) * ivec2(1, size.x);

    int cell = level + HEADER + int(camera.y) * size.x + int(camera.x);
    int word = element(levels, cell).x;
    float depth = 0.0, slid = 0.0;
    bool crosses_x = false, is_door = false;
    for (int steps = size.x + size.y; steps > 0; steps--) {
        bool exits_x = next.x < next.y;
        float exit_depth = min(next.x, next.y);
        int shape = word & (KIND_MASK | SEE_THROUGH);
        if (shape == DOOR_H || shape == DOOR_I) {
            crosses_x = shape == DOOR_I;
            float middle = crosses_x ? next.x - 0.5 * per.x : next.y - 0.5 * per.y;
            vec2 point = camera.xy + ray * middle;
            int door = env * DOOR_STRIDE + (word >> DOOR_SHIFT);
            float opened = element(openings, door).x * SLIDE_PER_FRAME;
            is_door = middle > depth && middle <= exit_depth
                && fract(crosses_x ? point.y : point.x) + opened < 1.0;
            if (is_door) {
                depth = middle;
                slid = opened;
                break;
            }
        }
        depth = exit_depth;
        crosses_x = exits_x;
        int ahead = cell + (exits_x ? stride.x : stride.y);
        int word_ahead = element(levels, ahead).x;
        if ((word_ahead & KIND_MASK) == WALL) break;
        cell = ahead;
        word = word_ahead;
        next += exits_x ? vec2(per.x, 0.0) : vec2(0.0, per.y);
    }

    vec2 point = camera.xy + ray * depth;
    depth = max(depth, 1e-3);
    float u = min(fract(crosses_x ? point.y : point.x) + slid, 0.9999);
    int facing = crosses_x ? (ray.x > 0.0 ? 0 : 2) : (ray.y > 0.0 ? 1 : 3);
    vec2 pixels = vec2(abs(crosses_x ? ray.x : ray.y) * FX, FY) / depth;

    int surface = is_door ? PLAIN_DOOR : FIRST_WALL + ((word >> WALL_SHIFT) & THEME_MASK);
    int wall_at = surface * 4 * SIZE * SIZE
        + column_at(SIZE, side_for(pixels.x, SIZE), side_for(pixels.y, SIZE), u);

    int picture = (element(levels, cell + size.x * size.y).x >> (8 * facing)) & 255;
    int picture_at = -1;
    if (picture > 0 && abs(u - 0.5) < PICTURE_SIDE / 2.0 - 1e-4) {
        int wide = side_for(pixels.x * PICTURE_SIDE, PICTURE_SIZE);
        int high = side_for(pixels.y * PICTURE_SIDE, PICTURE_SIZE);
        picture_at = PICTURES_AT + (picture - 1) * 4 * PICTURE_SIZE * PICTURE_SIZE
            + column_at(PICTURE_SIZE, wide, high, (u - 0.5) / PICTURE_SIDE + 0.5);
    }

    int light = int(FACE_LIGHT[facing] / (1.0 + FADE * depth));
    int sky = int(sky_start + (atan(column_slope(column)) / TAU + 0.125) * SKY_WIDTH);
    hit = ivec4(floatBitsToInt(depth), wall_at, picture_at, light | int(is_door) << 9 | sky << 10);
}
