# shellcheck shell=bash
# What the scripts in this folder share. Messages go to stderr: stdout belongs to the command.

root=$(cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.." && pwd)

# Debian's names. PACKAGE:PROGRAM is also satisfied by that program on the PATH.
# shellcheck disable=SC2034
build_packages=("g++:${CXX:-c++}" ninja-build:ninja libeigen3-dev nlohmann-json3-dev zlib1g-dev
  libarchive-dev libstb-dev libexif-dev libcli11-dev libcurl4-openssl-dev:curl-config libssl-dev libwebp-dev
  pkgconf:pkg-config)

# shellcheck disable=SC2034
test_packages=(catch2 libcpp-httplib-dev libbenchmark-dev libboost-context-dev dataset-fashion-mnist
  parallel:parallel chromium:chromium)

# shellcheck disable=SC2034
bench_packages=(libbenchmark-dev libdnnl-dev ocl-icd-opencl-dev) # oneDNN's CMake package asks for OpenCL

# shellcheck disable=SC2034
peer_packages=(torch torchvision safetensors matplotlib dill huggingface_hub) # from PyPI, to compare with

say() { echo "$*" >&2; }

die() {
  say "$*"
  exit 1
}

has() { command -v "$1" >/dev/null; }

has_apt() { has apt-get && has dpkg-query; }

is_installed() {
  if [[ $1 == *:* ]]; then
    has "${1#*:}"
  elif has_apt; then
    [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
  fi # without apt, finding libraries is left to CMake
}

apt_install() {
  local by_hand="Run: sudo apt-get install $*" as_root=(env DEBIAN_FRONTEND=noninteractive) answer
  if ((EUID != 0)); then
    has sudo || die "Packages are missing. As root, run: apt-get install $*"
    if [[ -t 0 ]]; then as_root=(sudo "${as_root[@]}"); else as_root=(sudo --non-interactive "${as_root[@]}"); fi
  fi
  if [[ -t 0 ]]; then
    read -r -p "Install $* with apt? [Y/n] " answer
    [[ ${answer:-y} == [Yy]* ]] || die "Nothing was installed. $by_hand"
  fi
  say "Installing $*"
  "${as_root[@]}" apt-get update -qq >&2 </dev/null || say "Could not refresh the package lists; trying the old ones."
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >&2 </dev/null ||
    die "Could not install the packages. $by_hand"
}

# Installs whichever of the given packages are missing. With none missing, it uses no network.
need() {
  local package missing=()
  for package in "$@"; do is_installed "$package" || missing+=("${package%%:*}"); done
  ((${#missing[@]} > 0)) || return 0
  has_apt || die "Install your system's equivalents of these Debian packages: ${*%%:*}"
  apt_install "${missing[@]}"
}

# python_environment FOLDER PACKAGE...
python_environment() {
  local folder=$1
  shift
  [[ $(cat "$folder/installed" 2>/dev/null) == "$*" ]] && return
  need python3:python3 python3-venv
  say "Installing $* into $folder"
  python3 -m venv --clear "$folder"
  "$folder/bin/pip" install --quiet "$@" >&2
  echo "$*" >"$folder/installed"
}

# Where the system's CMake is missing or too old, the one in PyPI is put into build/cmake.
use_new_cmake() {
  local least=4.4 found
  [[ ! -x $root/build/cmake/bin/cmake ]] || PATH=$root/build/cmake/bin:$PATH
  found=$(cmake --version 2>/dev/null | awk 'NR == 1 { print $3 }') || true
  printf '%s\n' $least "$found" | sort --version-sort --check=quiet && return
  python_environment "$root/build/cmake" "cmake>=$least"
  PATH=$root/build/cmake/bin:$PATH
}

# One compiler for each core, as long as each has 2 GB of memory.
job_count() {
  local cores by_memory
  cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
  by_memory=$(awk '/^MemTotal/ { print int($2 / 2000000) + 1 }' /proc/meminfo 2>/dev/null || echo "$cores")
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((cores < by_memory ? cores : by_memory))}"
}

# configure FOLDER [CMAKE OPTION...], unless that has been done.
configure() {
  local folder=$1 log
  shift
  use_new_cmake
  [[ -f $folder/build.ninja || -f $folder/Makefile ]] && return
  log=$(cmake -S "$root" -B "$folder" -G Ninja "$@" 2>&1) ||
    die "$log"$'\n'"CMake failed. The build needs these packages (Debian's names): ${build_packages[*]%%:*}"
}

# cuda_if_asked FOLDER ARGUMENT...   Builds the CUDA back end in a configured folder once --device cuda is given. If that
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

# build_for_user TARGET FILE ARGUMENT...   Brings build/FILE up to date, and says nothing unless that is slow or fails.
build_for_user() {
  local target=$1 build=$root/build file=$root/build/$2 log
  shift 2
  mkdir -p "$build"
  (
    if has flock; then flock 9; fi # several runs may start at once
    [[ -x $file ]] || say "Building $file; the first build takes a few minutes."
    configure "$build" --preset default
    cuda_if_asked "$build" "$@"
    log=$(cmake --build "$build" --target "$target" --parallel "$(job_count)" 2>&1) || die "$log"
  ) 9>"$build/lock" </dev/null
}
