# shellcheck shell=bash
# The steps that both Pis share. Each leaves alone what is right already.
# ROOT prefixes every path that is changed, for tests.

ROOT=${ROOT:-}
CONFIGS=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=$ROOT/opt/radiosurvey
SURVEY=$ROOT/etc/radiosurvey/survey.toml
STATE=$ROOT/var/lib/radiosurvey
BOOT=$ROOT/boot/firmware
PYTHON=$ROOT/usr/bin/python3 # The one that UHD's module was built for.
# Where UHD's library looks. Left to itself, Debian 13's downloader chooses another folder.
IMAGES=$ROOT/usr/share/uhd/images
DRY_RUN=false
EXAMPLE=() # The options of the survey that is written if there is none.
SOURCE=$(dirname "$CONFIGS")

umask 022 # The services' user must be able to read what is installed.

fail() {
    echo "Error: $*" >&2
    exit 1
}

run() {
    echo "+ $*"
    $DRY_RUN || "$@"
}

read_arguments() {
    for argument in "$@"; do
        case $argument in
            --dry-run) DRY_RUN=true ;;
            -*) fail "usage: $0 [--dry-run] [clone or wheel to install]" ;;
            *) SOURCE=$(realpath "$argument") ;;
        esac
    done
    $DRY_RUN && return
    [[ -f $SOURCE/pyproject.toml || -f $SOURCE ]] || fail "name a clone or a wheel of radiosurvey."
    [[ $(id -u) == 0 ]] || fail "run this with sudo."
    [[ $(dpkg --print-architecture) == arm64 && -f $BOOT/config.txt ]] ||
        fail "this needs 64-bit Raspberry Pi OS, bookworm or later."
}

# Adds a line to config.txt, in the section of a model ($2) or under [all].
# A copy in another model's section does not count, nor one that a later line overrides.
boot_setting() {
    awk -v line="$1" -v wanted="[${2:-all}]" -v section='[all]' '
        BEGIN { key = substr(line, 1, index(line, "=")) }
        { sub(/[ \t\r]+$/, "") }
        /^\[/ { section = $0 }
        $0 == line && (section == "[all]" || section == wanted) { found = 1 }
        $0 != line && index($0, key) == 1 && key !~ /^dt/ { found = 0 }
        END { exit !found }' "$BOOT/config.txt" 2>/dev/null && return
    echo "+ add $1 to $BOOT/config.txt"
    $DRY_RUN || printf '\n[%s]\n%s\n[all]\n' "${2:-all}" "$1" >>"$BOOT/config.txt"
}

install_uhd() {
    run apt-get update
    # python3-uhd recommends GNU Radio, which brings a desktop's worth of packages.
    run apt-get install --yes --no-install-recommends python3-uhd uhd-host python3-venv
    # Without --refetch the downloader trusts its inventory, even if an image is gone.
    run uhd_images_downloader -t b2xx -i "$IMAGES" --refetch ||
        fail "the USRP's images could not be downloaded. Check the network and run this again."
    run install -D -m 644 -t "$ROOT/etc/udev/rules.d" "$CONFIGS"/udev/*.rules
    run udevadm control --reload
    run udevadm trigger --subsystem-match=usb --subsystem-match=tty
    boot_setting usb_max_current_enable=1 # A Pi 5 on a battery gives USB only 600 mA without it.
}

# For the receiver. Debian has no module for the Pluto.
install_soapy() {
    # The recommended packages are every module, with those that search the network.
    run apt-get install --yes --no-install-recommends python3-soapysdr \
        soapysdr-module-{rtlsdr,hackrf,airspy,lms7,bladerf}
    run install -D -m 644 -t "$ROOT/etc/modprobe.d" "$CONFIGS"/modprobe/*.conf
}

install_package() {
    # UHD is built against the system's NumPy. With Debian 12's, NumPy 2 crashes the first recv().
    local numpy=installed-version
    $DRY_RUN || numpy=$("$PYTHON" -I -c 'import numpy; print(numpy.__version__)')
    run "$PYTHON" -m venv --system-site-packages "$VENV"
    # A Pi may have no compiler, so an older wheel is better than a newer release without one.
    run "$VENV/bin/pip" install --only-binary :all: "$SOURCE" "numpy==$numpy"
    # pip passes over a wheel that has the installed version's number, whatever is in it.
    [[ -d $SOURCE ]] || run "$VENV/bin/pip" install --force-reinstall --no-deps "$SOURCE"
    run mkdir -p "$ROOT/usr/local/bin"
    run ln -sf "$VENV/bin/radiosurvey" "$ROOT/usr/local/bin/radiosurvey"
    [[ -f $SURVEY ]] || run "$VENV/bin/radiosurvey" init "$SURVEY" "${EXAMPLE[@]}"
}

add_user() {
    id radiosurvey &>/dev/null ||
        run useradd --system --user-group --home-dir "$STATE" --shell /usr/sbin/nologin radiosurvey
    run usermod --append --groups dialout,plugdev radiosurvey
    [[ -z ${SUDO_USER:-} ]] || run usermod --append --groups dialout,plugdev,radiosurvey "$SUDO_USER"
    # Made now, or a first flight by hand would leave a folder that the recorder may not write to.
    run mkdir -p "$STATE"/{flights,walks}
    run chown radiosurvey:radiosurvey "$STATE" "$STATE"/{flights,walks}
    run chmod 775 "$STATE" "$STATE"/{flights,walks}
}

# Asks the library's own search, with a service's user and environment. It opens no radio.
# The downloader's status proves nothing: it reports success after a wrong checksum.
verify_images() {
    run runuser -u radiosurvey -- env -C / -u UHD_IMAGES_DIR "$VENV/bin/python" -I - \
        usrp_b200_fw.hex usrp_{b200,b210,b200mini,b205mini}_fpga.bin <<'END'
import sys
from uhd.libpyuhd import paths

for name in sys.argv[1:]:
    try:
        open(paths.find_image_path(name, ""), "rb").close()
    except (RuntimeError, OSError):
        sys.exit(f"UHD cannot read {name}. Its folder of images: {paths.get_images_dir('') or 'none'}")
END
}

install_radiosurvey() {
    install_uhd
    install_package
    add_user
    verify_images ||
        fail "UHD cannot load the USRP's images from $IMAGES, so no radio would open." \
            "Look for the cause above, and run this again."
}

install_unit() {
    run install -D -m 644 -t "$ROOT/etc/systemd/system" "$CONFIGS/systemd/$1.service"
    run systemctl daemon-reload
}

# Enables the recorder $1, and disables the recorder $2: only one can have the radio.
start_at_boot() {
    [[ ! -f $ROOT/etc/systemd/system/$2.service ]] || run systemctl disable "$2"
    run systemctl enable "$1"
}
