#!/usr/bin/env bash
# Sets up a Raspberry Pi that records a walk or a drive. Needs a network. Safe to run again.
# Usage: sudo bash setup-walk.sh [--dry-run] [clone or wheel to install]
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

EXAMPLE=(--walk --radio rtlsdr --measure band)
read_arguments "$@"
install_radiosurvey
install_soapy

# gpsd listens on loopback only, and its own udev rules hand it the usual USB receivers.
run apt-get install --yes --no-install-recommends gpsd
run install -D -m 644 "$CONFIGS/systemd/gpsd.conf" \
    "$ROOT/etc/systemd/system/gpsd.service.d/radiosurvey.conf"
run systemctl enable gpsd.socket

install_unit radiosurvey-walk
start_at_boot radiosurvey-walk radiosurvey-record
echo "Next: copy your survey, with its [walk], to $SURVEY and reboot."
echo "The recorder then starts at every boot, and records into $STATE/walks from the first fix on."
