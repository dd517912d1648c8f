"""What the Kafka broker and KAFKA_PUBLISH share. Only `cluster` and `records` can be imported without aiokafka."""
