#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the autograder's image.
set -euo pipefail
cd "${AUTOGRADER_ROOT:-/autograder}/source"

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq --no-install-recommends ca-certificates g++ python3-venv

# The image's own Python may be too old, so uv fetches the one that .python-version names.
python3 -m venv ../installer
../installer/bin/pip install --quiet "uv>=0.7.14"
../installer/bin/uv venv ../python
# PyTorch's build for CPUs is several gigabytes smaller than its default one.
../installer/bin/uv pip install --python ../python/bin/python --torch-backend cpu --compile-bytecode -r requirements.txt
../python/bin/python -m compileall -q tilewise
../python/bin/python -c "import torch, tilewise.homework.gradescope"
