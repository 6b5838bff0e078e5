# shellcheck shell=bash
# What the scripts in this folder share. Messages go to stderr: stdout belongs to the command.

root=$(cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.." && pwd)

# Debian's names. PACKAGE:PROGRAM is also satisfied by that program on the PATH.
# shellcheck disable=SC2034
build_packages=("g++:${C# cuda_if_asked FOLDER ARGUMENT...   Builds the CUDA back end in a configured folder once --device cuda is given. If that
# fails, the folder goes on without it.
cuda_if_asked() {
  local folder=$1 log
  shift
  [[ " $* " =~ \ --device[\ =]cuda\  ]] || return 0
  if grep -q '^GESTALT_CUDA:BOOL=ON' "$folder/CMakeCache.txt"; then return; fi
  has "${CUDACXX:-nvcc}" || die "--device cuda needs the CUDA toolkit, 12 or later: install it and put nvcc on the PATH."
  say "Building the CUDA back end; this takes a few minutes."
  log=$(cmake "$folder" -DGESTALT_CUDA=ON 2>&1 && cmake --build "$folder" --target gestalt_cuda --parallel "$(job_count)" 2>&1) && return
  cmake "$folder" -DGESTALT_CUDA=OFF >/dev/null
  die "$log"
}
