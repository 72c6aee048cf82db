"""The episodic-curiosity project's launcher, with its flags. The same as `mazelab train`."""

import sys

from mazelab.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]], program="launcher_script.py"))
