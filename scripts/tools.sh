# shellcheck shell=bash
# Source this, then call `install_tools PROGRAM...` to put programs on the PATH.
# Those that are missing are installed in the user's cache folder.

tools_dir=${MILLRACE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/millrace-tools}

install_tools() {
  local program
  for program in "$@"; do
    PATH=$PATH:$tools_dir/$program/bin
    command -v "$program" >/dev/null && continue
    case $program in
      duckdb) from_conda_forge "$program" duckdb-cli ;;
      golangci-lint) from_conda_forge "$program" golangci-lint ;;
      *) echo "tools.sh cannot install $program" >&2 && return 1 ;;
    esac
  done
  export PATH
}

from_conda_forge() {
  local program=$1
  shift
  if ! command -v micromamba >/dev/null; then
    echo "Install $program, or micromamba so that it can be fetched from conda-forge." >&2
    return 1
  fi
  micromamba create --yes --quiet --prefix "$tools_dir/$program" --channel conda-forge "$@"
}
