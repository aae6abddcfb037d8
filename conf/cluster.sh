#!/bin/sh
# Starts or stops a standalone master and one-core workers on loopback, from pip's own pyspark.
# cluster.sh start|stop [FOLDER] [WORKERS] [PORT]
set -eu
folder=$(mkdir -p "${2:-.cluster}" && cd "${2:-.cluster}" && pwd)
port=${4:-7077}

launch() {
    name=$1
    shift
    SPARK_LOCAL_IP=127.0.0.1 SPARK_DAEMON_MEMORY=512m nohup spark-class "$@" \
        --host 127.0.0.1 --webui-port 0 >"$folder/$name.log" 2>&1 &
    echo $! >"$folder/$name.pid"
}

await() {
    for _ in $(seq 120); do
        grep -q "$2" "$folder/$1.log" && return
        sleep 0.5
    done
    echo "The $1 did not start: see $folder/$1.log" >&2
    exit 1
}

for file in "$folder"/*.pid; do
    [ -f "$file" ] && { kill "$(cat "$file")" 2>/dev/null || true; rm "$file"; }
done
if [ "$1" = start ]; then
    SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false \
        launch master org.apache.spark.deploy.master.Master --port "$port"
    await master "elected leader"
    for number in $(seq "${3:-2}"); do
        launch "worker-$number" org.apache.spark.deploy.worker.Worker "spark://127.0.0.1:$port" \
            --cores 1 --memory 4g --work-dir "$folder/worker-$number"
        await "worker-$number" "Successfully registered"
    done
    echo "spark://127.0.0.1:$port"
fi
