#!/usr/bin/env bash
# Installs the servers that the tests start. None of them is started as a service.
set -euo pipefail
cd "$(dirname "$0")/../.."

missing=()
for package in mosquitto mosquitto-clients rabbitmq-server postgresql prosody minidlna iproute2 libmodbus5 influxdb chromium; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done

if [ ${#missing[@]} -gt 0 ]; then
    if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
        policy=/usr/sbin/policy-rc.d
        if [ ! -e $policy ]; then
            trap 'rm -f $policy' EXIT
            printf '#!/bin/sh\nexit 101\n' >$policy
            chmod +x $policy
        fi
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
    else
        echo "Some tests need ${missing[*]}. On Debian, install them with: sudo $0" >&2
    fi
fi

# Debian's Mosquitto does not enforce its limit of messages in flight.
if [ ! -x .tools/mosquitto/sbin/mosquitto ] && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$PWD/.tools/mosquitto" --channel conda-forge 'mosquitto>=2.0.20' ||
        echo "conda-forge gave no Mosquitto, so the tests use the system's." >&2
fi

# The OPC UA server, and the encoder of Sparkplug's payloads.
if ! cmp -s tests/servers/js/package-lock.json .tools/node/installed.json; then
    if command -v npm >/dev/null; then
        mkdir -p .tools/node
        cp tests/servers/js/package{,-lock}.json .tools/node
        npm ci --silent --ignore-scripts --no-audit --no-fund --prefix .tools/node
        cp tests/servers/js/package-lock.json .tools/node/installed.json
    else
        echo "The tests of OPC UA and Sparkplug B need Node 20 or later, with npm." >&2
    fi
fi

# Flink's jars, and just enough of PyFlink to call them. Its other libraries would clash with ours.
flink='apache-flink==2.3.0 apache-flink-libraries==2.3.0 py4j==0.10.9.7 cloudpickle ruamel.yaml python-dateutil pytz six typing_extensions'
if [ "$(cat .tools/flink/installed.txt 2>/dev/null)" != "$flink" ]; then
    if python3 -m venv --clear .tools/flink &&
        .tools/flink/bin/pip install --quiet --disable-pip-version-check --no-deps $flink; then
        echo "$flink" >.tools/flink/installed.txt
    else
        rm -rf .tools/flink
        echo "Flink could not be installed, so the exports to it cannot be tested." >&2
    fi
fi
