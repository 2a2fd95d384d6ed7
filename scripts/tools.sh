# shellcheck shell=bash
# Source this, then call `install_tools PROGRAM...` to put programs on the PATH.
# Those that are missing are installed in the user's cache folder.

tools_dir=${MILLRACE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/millrace-tools}

install_tools() {
  local program
  for program in "$@"; do
    PATH=$PATH:$tools_dir/$program/bin
    # A Rust that cannot build for Wasm must not hide ours.
    [[ $program != rust ]] || is_installed rust || PATH=$tools_dir/rust/bin:$PATH
    is_installed "$program" && continue
    case $program in
      rust) from_conda_forge rust rust rust-std-wasm32-unknown-unknown ;;
      clang) from_debian clang lld ;;
      chromium) from_debian chromium fonts-dejavu-core ;;
      java) from_debian default-jre-headless ;;
      curl) from_debian curl ;;
      mvn) from_debian maven ;;
      duckdb) from_conda_forge "$program" duckdb-cli ;;
      golangci-lint) from_conda_forge "$program" golangci-lint ;;
      *) echo "tools.sh cannot install $program" >&2 && return 1 ;;
    esac
  done
  export PATH
}

is_installed() {
  case $1 in
    rust) [[ -d $(rustc --print target-libdir --target wasm32-unknown-unknown 2>/dev/null) ]] ;;
    clang) command -v clang && command -v wasm-ld ;;
    *) command -v "$1" ;;
  esac >/dev/null
}

from_debian() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  if ! command -v apt-get >/dev/null; then
    echo "Install $* first." >&2
    return 1
  fi
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
} >&2

from_conda_forge() {
  local program=$1
  shift
  if ! command -v micromamba >/dev/null; then
    echo "Install $program, or micromamba so that it can be fetched from conda-forge." >&2
    return 1
  fi
  micromamba create --yes --quiet --prefix "$tools_dir/$program" --channel conda-forge "$@"
}
