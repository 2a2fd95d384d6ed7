env:
  job.name: mask-orders
  job.mode: ${MODE:STREAMING}
source:
  - Kafka:
      bootstrap.servers: ${BROKERS}
      topic: orders
      schema: id BIGINT PRIMARY KEY, email STRING, qty BIGINT, price_cents BIGINT
transform:
  - Sql:
      query: SELECT id, LEFT(email, 1) || '***' AS email, qty * price_cents AS total_cents FROM orders
sink:
  - Kafka:
      bootstrap.servers: ${BROKERS}
      topic: orders-masked
      dead_letter_topic: orders-failed
