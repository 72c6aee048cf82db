from mazelab.lab.dmenv_module import *  # noqa: F403
