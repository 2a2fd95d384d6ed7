source:
  - FakeSource:
      schema: id BIGINT PRIMARY KEY, email STRING, qty BIGINT, price_cents BIGINT
      row.num: 1000
      bigint.max: 100000
sink:
  - Kafka:
      bootstrap.servers: ${BROKERS}
      topic: orders
