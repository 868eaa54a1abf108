# One Kafka node, a learner and a scorer: docker compose up --build --wait
name: stream-nb

x-consumer: &consumer
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    kafka:
      condition: service_healthy
  environment:
    STREAM_NB_BOOTSTRAP_SERVERS: kafka:29092
    STREAM_NB_HEARTBEAT_FILE: /tmp/heartbeat
  healthcheck:
    # The process touches the file about once a second while it is in touch with the broker.
    test:
      - CMD
      - python
      - -c
      - import os, sys, time; sys.exit(time.time() - os.path.getmtime(os.environ["STREAM_NB_HEARTBEAT_FILE"]) > 30)
    interval: 10s
    timeout: 5s
    retries: 3
    start_period: 2m # numba compiles on a container's first start

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:${KAFKA_PORT:-9092}:9092
    volumes:
      - kafka-data:/var/lib/kafka/data
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:29093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # Other containers and the host reach the broker under different names, so each has a listener.
      KAFKA_LISTENERS: CONTAINERS://:29092,HOST://:9092,CONTROLLER://localhost:29093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:29092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:29092", --list]
      interval: 15s
      timeout: 15s
      retries: 4
      start_period: 1m

  learner:
    <<: *consumer
    command: [stream-nb, learn]

  scorer:
    <<: *consumer
    command: [stream-nb, score]

volumes:
  kafka-data:
