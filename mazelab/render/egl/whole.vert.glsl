// One rectangle that covers the viewport.

void main() {
    gl_Position = vec4(2 * ivec2(gl_VertexID & 1, gl_VertexID >> 1) - 1, 0.0, 1.0);
}
