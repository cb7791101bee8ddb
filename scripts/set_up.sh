#!/usr/bin/env bash
# Installs the system packages that are missing, then makes .venv. Usage: set_up.sh run|test|portability
set -euo pipefail
cd "$(dirname "$0")/.."

# The software Vulkan driver, and what glfw loads to open a window under X11 or Wayland.
packages=(libvulkan1 mesa-vulkan-drivers libx11-6 libx11-xcb1 libxcursor1 libxi6 libxinerama1 libxrandr2
    libxkbcommon0 libwayland-client0 libwayland-cursor0 libwayland-egl1)
if [[ $1 != run ]]; then
    # The GL backend; a display to drive; Qt offscreen; Playwright's driver; and git, to install from a URL.
    packages+=(libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libgles2 xvfb xauth xdotool
        libdbus-1-3 libfontconfig1 libglib2.0-0 fonts-dejavu-core libatomic1 git)
    # A browser for the viewer's tests. It also brings SwiftShader, a second Vulkan driver.
    command -v chromium >/dev/null || command -v chromium-browser >/dev/null || packages+=(chromium)
    command -v npm >/dev/null || packages+=(npm)
fi

install_missing() {
    command -v apt-get >/dev/null || return 0
    local present missing=() sudo=()
    # A package may be there under another name that provides it, such as libglib2.0-0t64.
    present=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' | grep '^installed' | tr ' ,' '\n')
    for package; do
        grep -qxF "$package" <<<"$present" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    echo "Installing ${missing[*]}"
    # One unreachable source fails the update, yet the others may hold all that is needed.
    "${sudo[@]}" apt-get update -qq || true
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" ||
        echo "Going on without them. To install them, run as root: apt-get install ${missing[*]}" >&2
}

find_python() {
    for python in ${PYTHON:+"$PYTHON"} python3 python3.{14,13,12,11}; do
        "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    return 1
}

install_missing "${packages[@]}"

if ! .venv/bin/python -c 'import pip' 2>/dev/null; then
    find_python || install_missing python3-venv
    find_python || install_missing python3.11-venv # Ubuntu 22.04's python3 is 3.10
    find_python || {
        echo "splatview needs Python 3.11 or newer, with venv. Install it, or name it in PYTHON." >&2
        exit 1
    }
    "$python" -m venv .venv
fi

# Usage: install_from_npm FOLDER NAME@VERSION...
install_from_npm() {
    local prefix=.venv/$1 package
    shift
    for package; do
        package=${package%@*}
        if [[ ! -d $prefix/node_modules/${package%@npm:*} ]]; then
            npm install --prefix "$prefix" --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel error "$@"
            return
        fi
    done
}

install_new_lavapipe() {
    [[ -d .venv/mesa-26/share/vulkan/icd.d ]] && return
    command -v micromamba >/dev/null && micromamba create --quiet --yes --prefix "$PWD/.venv/mesa-26" \
        --channel conda-forge 'mesa-lavapipe=26' && return
    echo "Going on without Mesa 26, whose tests will be skipped. micromamba installs it from conda-forge." >&2
}

case $1 in
test)
    # Other programs' decoders, which read back the files that splatview writes.
    install_from_npm node @playcanvas/splat-transform@3.13.1 @spz-loader/core@0.3.1 \
        @sparkjsdev/spark@2.4.0 spark-2.0@npm:@sparkjsdev/spark@2.0.0 three@0.180.0
    ;;
portability)
    install_from_npm naga naga-wasm@30.1.0 # translates the shaders to Metal and HLSL
    install_new_lavapipe
    ;;
esac
