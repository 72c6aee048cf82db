// One rectangle per panel, covering the columns that it may reach.

uniform vec2 target_size;
uniform isampler2D panels;  // three texels each, in the order of `mazelab.render.panels`

flat out ivec2 tile;
flat out vec4 ends;   // right, ahead, span right, span ahead
flat out vec4 shape;  // first, top, tall, texture
flat out float label;

void main() {
    ends = intBitsToFloat(element(panels, 3 * gl_InstanceID));
    shape = intBitsToFloat(element(panels, 3 * gl_InstanceID + 1));
    vec4 rest = intBitsToFloat(element(panels, 3 * gl_InstanceID + 2));  // class, edges, frame
    label = rest.x;
    tile = tile_of(int(rest.w));

    float nearest = max(min(ends.y, ends.y + ends.w), NEAR);
    vec2 rows = 0.5 * HEIGHT + FY / nearest * (EYE_HEIGHT - shape.y + vec2(0.0, shape.z));
    vec2 columns = 0.5 * WIDTH * (1.0 + rest.yz);
    vec2 corner = vec2(
        (gl_VertexID & 1) == 0 ? floor(columns.x) : ceil(columns.y),
        (gl_VertexID & 2) == 0 ? floor(rows.x) : ceil(rows.y)
    );
    vec2 size = vec2(WIDTH, HEIGHT);
    corner = vec2(tile) * size + clamp(corner, vec2(0.0), size);
    gl_Position = vec4(2.0 * corner / target_size - 1.0, 0.0, 1.0);
}
