source:
  - Kafka:
      bootstrap.servers: ${BROKERS}
      topic: orders-masked
sink:
  - Table: {table: masked}
