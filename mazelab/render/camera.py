"""The camera and the scene's dimensions, in cells. Both renderers take them from here."""

TAN_HALF_WIDTH = 1.0  # 90° across
TAN_HALF_HEIGHT = 0.75  # 73.7° up and down: a 4:3 view, whatever the frame's shape
EYE_HEIGHT = 0.511  # walls are 1 high
PICTURE_SIDE = 0.32
THING_SIDE = 0.64
THING_LIFT = 0.02
NEAR = 0.05
SKY_DEPTH = 1000.0

# Light, in 256ths: by the way that a ray faces (E, N, W, S), and lost with distance.
FACE_LIGHT = (212.0, 238.0, 256.0, 190.0)
FADE = 0.03

# Scales the floor's detail. The eye height would rule out all aliasing, but look blurred.
FLOOR_SHARPNESS = 0.7


def intrinsics(width: int, height: int) -> tuple[float, float, float, float]:
    """fx, fy, cx and cy in pixels, where the centre of pixel i is at i + 0.5."""
    return width / 2 / TAN_HALF_WIDTH, height / 2 / TAN_HALF_HEIGHT, width / 2, height / 2
