// Shared by both shaders. The pipeline defines the constants, and does here what the CPU does.

struct Camera {  // see `mazelab.render.camera`
    vec2 position;
    vec2 heading;
    vec4 face_light;
    uvec2 wall_draw;
    uvec2 floor_draw;
    vec2 pitch;  // its cosine and sine
    float sky_roundness;
    float sky_start;
    int sky_at;
    ivec2 level_size;
    float eye_height;
    int level_at;
    int doors_at;
    uint border;
    bool is_firing;
};

uniform int first_frame;  // of the chunk being drawn

// Flat arrays in rows of 2^ROW_BITS. Textures can be larger than storage buffers, and are cached.
// Software Mesa also reads them faster.
uniform isampler2D cameras;
uniform isampler2D texels;
uniform isampler2D levels;
uniform isampler2D openings;

ivec4 element(isampler2D array, int index) {
    return texelFetch(array, ivec2(index & ((1 << ROW_BITS) - 1), index >> ROW_BITS), 0);
}

Camera camera_of(int frame) {
    vec4 pose = intBitsToFloat(element(cameras, 6 * frame));
    vec4 face_light = intBitsToFloat(element(cameras, 6 * frame + 1));
    uvec4 draws = uvec4(element(cameras, 6 * frame + 2));
    vec4 tilt = intBitsToFloat(element(cameras, 6 * frame + 3));
    ivec4 ints = element(cameras, 6 * frame + 4);
    ivec4 rest = element(cameras, 6 * frame + 5);
    return Camera(
        pose.xy, pose.zw, face_light, draws.xy, draws.zw, tilt.xy, tilt.z, tilt.w,
        ints.x, ints.yz, EYE_HEIGHT + intBitsToFloat(ints.w),
        rest.x, rest.y, uint(rest.z), rest.w != 0
    );
}

const int TEXTURE_WORDS = 4 * TEXTURE_SIZE * TEXTURE_SIZE;
const int PICTURE_SIZE = TEXTURE_SIZE / PICTURE_SHRINK;

float column_slope(int column) { return (float(column) + 0.5 - CX) / FX; }
float row_slope(int row) { return (float(row) + 0.5 - CY) / FY; }

vec2 on_map(Camera camera, float right, float ahead) {
    return camera.heading * ahead + vec2(camera.heading.y, -camera.heading.x) * right;
}

int drawn_texture(int theme, uvec2 draw, int count) {
    return int(((uint(theme & THEME_MASK) * draw.x + draw.y) >> 16) * uint(count) >> 16);
}

// The side of the largest copy of a texture whose texels are no smaller than pixels.
int side_for(float pixels, int size) {
    return int(intBitsToFloat(floatBitsToInt(clamp(pixels, 1.0, float(size))) & 0x7F800000));
}

// Where a column of texels starts within a rip map.
int column_at(int size, int wide, int high, float u) {
    return (2 * size - 2 * wide) * 2 * size + (2 * size - 2 * high) * wide + int(u * wide) * high;
}

// The upright surfaces that a column of a level frame, or one pixel of a pitched frame, shows.
struct Upright {
    float depth;
    int wall_at;     // a column of texels
    int picture_at;  // another, or -1
    int light;
    bool is_door;
    float pixels_high;  // per cell
};

// Follow a ray cell by cell, to a wall or a plain door or past `limit`. The steeper it is to the
// camera's pitch, the shorter walls look.
Upright cast_ray(Camera camera, vec2 ray, float limit, float steepness) {
    vec2 eye = camera.position;
    ivec2 size = camera.level_size;
    ray = mix(ray, vec2(1e-6), lessThan(abs(ray), vec2(1e-6)));
    vec2 per = abs(1.0 / ray);
    vec2 next = mix(fract(eye), 1.0 - fract(eye), greaterThan(ray, vec2(0.0))) * per;
    ivec2 stride = ivec2(sign(ray)) * ivec2(1, size.x);

    int cell = camera.level_at + HEADER + int(eye.y) * size.x + int(eye.x);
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
            vec2 point = eye + ray * middle;
            int door = camera.doors_at + (word >> DOOR_SHIFT);
            float opened = element(openings, door).x * SLIDE_PER_TICK;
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
        int edge = 1 << (EDGE_SHIFT + (exits_x ? (ray.x > 0.0 ? 0 : 2) : (ray.y > 0.0 ? 1 : 3)));
        if ((word & (edge | KIND_MASK)) == (edge | FLOOR)) break;  // a thin wall
        int ahead = cell + (exits_x ? stride.x : stride.y);
        int word_ahead = element(levels, ahead).x;
        if ((word_ahead & KIND_MASK) == WALL) {
            word = (word_ahead & OWN_THEME) != 0 ? word_ahead : word;
            break;
        }
        if (depth > limit) {
            depth = SKY_DEPTH;
            break;
        }
        cell = ahead;
        word = word_ahead;
        next += exits_x ? vec2(per.x, 0.0) : vec2(0.0, per.y);
    }

    vec2 point = eye + ray * depth;
    depth = clamp(depth, 1e-3, SKY_DEPTH);
    float u = min(fract(crosses_x ? point.y : point.x) + slid, 0.9999);
    int facing = crosses_x ? (ray.x > 0.0 ? 0 : 2) : (ray.y > 0.0 ? 1 : 3);
    float squareness = abs(crosses_x ? ray.x : ray.y);
    vec2 pixels = vec2(squareness * FX, FY * min(squareness / steepness, 1.0)) / depth;

    int wall = FIRST_WALL + drawn_texture(word >> WALL_SHIFT, camera.wall_draw, WALL_COUNT);
    int wide = side_for(pixels.x, TEXTURE_SIZE);
    int high = side_for(pixels.y * WALL_HEIGHT, TEXTURE_SIZE);
    int wall_at = (is_door ? PLAIN_DOOR : wall) * TEXTURE_WORDS
        + column_at(TEXTURE_SIZE, wide, high, u);

    int picture = (element(levels, cell + size.x * size.y).x >> (8 * facing)) & 255;
    int picture_at = -1;
    if (picture > 0 && abs(u - 0.5) < PICTURE_SIDE / 2.0 - 1e-4) {
        wide = side_for(pixels.x * PICTURE_SIDE, PICTURE_SIZE);
        high = side_for(pixels.y * PICTURE_SIDE, PICTURE_SIZE);
        picture_at = PICTURES_AT + (picture - 1) * 4 * PICTURE_SIZE * PICTURE_SIZE
            + column_at(PICTURE_SIZE, wide, high, (u - 0.5) / PICTURE_SIDE + 0.5);
    }
    int light = int(camera.face_light[facing] / (1.0 + FADE * depth));
    return Upright(depth, wall_at, picture_at, light, is_door, pixels.y);
}

int sky_column(Camera camera, float azimuth) {
    return int(mod(camera.sky_start + (azimuth / TAU + HALF_VIEW) * SKY_TURN, float(SKY_TURN)));
}
