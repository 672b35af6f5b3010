#!/usr/bin/env bash
# Sets up the Raspberry Pi on the vehicle. Needs a network. Safe to run again.
# Usage: sudo bash setup-drone.sh [--dry-run] [clone or wheel to install]
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

read_arguments "$@"
install_radiosurvey
install_soapy

# The full UART goes to the flight controller, instead of to Bluetooth and a login console.
boot_setting enable_uart=1
boot_setting dtoverlay=disable-bt
boot_setting dtparam=uart0_console pi5 # Or its /dev/serial0 is the debug connector.
run sed -i -E 's/\bconsole=(serial0|ttyAMA0|ttyS0)(,[^ ]*)?( |$)//g' "$BOOT/cmdline.txt"
run systemctl mask serial-getty@ttyAMA0.service serial-getty@serial0.service
if systemctl is-enabled --quiet hciuart 2>/dev/null; then
    run systemctl disable hciuart
fi

install_unit radiosurvey-record
start_at_boot radiosurvey-record radiosurvey-walk
echo "Next: copy your survey to $SURVEY and reboot. The recorder then starts at every boot."
