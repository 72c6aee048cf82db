// One ray for each column of each level frame.

// depth; the wall's column of texels; the picture's; light | is_door << 9 | column of sky << 10
layout(rgba32i, binding = 0) writeonly uniform iimage2D new_hits;

void main() {
    int frame = first_frame + int(gl_WorkGroupID.y);
    int column = int(gl_GlobalInvocationID.x);
    Camera camera = camera_of(frame);
    if (column >= FRAME_WIDTH || camera.pitch.y != 0.0) return;
    float slope = column_slope(column);
    Upright hit = cast_ray(camera, on_map(camera, slope, 1.0), SKY_DEPTH, 1e-9);
    int rest = hit.light | int(hit.is_door) << 9 | sky_column(camera, atan(slope)) << 10;
    ivec4 words = ivec4(floatBitsToInt(hit.depth), hit.wall_at, hit.picture_at, rest);
    imageStore(new_hits, ivec2(column, frame - first_frame), words);
}
