# Sourced by the checks, to install what they need.

# need_python NAME PACKAGE...: puts a virtual environment with these packages first on PATH.
need_python() {
  local venv=${XDG_CACHE_HOME:-$HOME/.cache}/skillroute-ci/$1
  shift
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
  PATH=$venv/bin:$PATH
}

# need_debian PACKAGE...
need_debian() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}
