// One rectangle per frame, covering its tile. A tile is TILE_ROWS high.

uniform vec2 target_size;

flat out ivec2 tile;
flat out vec4 camera;
flat out int env;
flat out ivec2 size;  // of the level
flat out float sky_start;

void main() {
    tile = tile_of(gl_InstanceID);
    camera = intBitsToFloat(element(cameras, 2 * gl_InstanceID));
    vec4 rest = intBitsToFloat(element(cameras, 2 * gl_InstanceID + 1));
    env = int(rest.x);
    size = ivec2(element(levels, env * LEVEL_STRIDE).x, element(levels, env * LEVEL_STRIDE + 1).x);
    sky_start = rest.y;
    vec2 corner = vec2((tile + ivec2(gl_VertexID & 1, gl_VertexID >> 1)) * ivec2(WIDTH, TILE_ROWS));
    gl_Position = vec4(2.0 * corner / target_size - 1.0, 0.0, 1.0);
}
