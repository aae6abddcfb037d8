#!/bin/sh
# Installs Java if it is missing and that needs no password; else prints the command that does.
"${JAVA_HOME:+$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 && exit 0

as_root="sudo "
if command -v apt-get >/dev/null; then
    install="apt-get update && apt-get install -y default-jre-headless"
elif command -v dnf >/dev/null; then
    install="dnf install -y java-21-openjdk-headless"
elif command -v brew >/dev/null; then
    install="brew install --cask temurin@21" as_root=""
else
    echo "Spark needs Java 17 or 21. Install it from https://adoptium.net and run this again." >&2
    exit 1
fi

if [ "$(id -u)" = 0 ] || [ -z "$as_root" ]; then
    sh -c "$install" && exit 0
elif sudo -n true 2>/dev/null; then
    sudo sh -c "$install" && exit 0
fi
echo "Spark needs Java 17 or 21. Install it with: ${as_root}sh -c '$install'" >&2
exit 1
