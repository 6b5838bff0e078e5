"""Usage: digit_pairs.py OUT.npy COUNT SIDE. Pairs of MNIST's test digits, anywhere on the canvas."""

import gzip
import os
import sys
from pathlib import Path

import numpy as np

cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
source = Path(os.environ.get("GESTALT_DATA") or cache / "gestalt") / "mnist" / "t10k-images-idx3-ubyte.gz"
if not source.exists():
    sys.exit(f"{source} is missing; run `gestalt data fetch mnist`")
digits = np.frombuffer(gzip.decompress(source.read_bytes()), np.uint8, offset=16).reshape(-1, 28, 28) / 255
count, side = int(sys.argv[2]), int(sys.argv[3])
random = np.random.default_rng(0)
pictures = np.zeros((count, 1, side, side), np.float32)
for picture in pictures:
    for digit in digits[random.integers(len(digits), size=2)]:
        top, left = random.integers(side - 27, size=2)
        picture[0, top : top + 28, left : left + 28] += digit
np.save(sys.argv[1], pictures.clip(0, 1))
