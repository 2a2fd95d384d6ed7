-- The tables of the shop, and of its replica. PostgreSQL and MySQL both take this.

CREATE TABLE customers (
  id int PRIMARY KEY,
  email varchar(100) NOT NULL UNIQUE,
  phone varchar(20),
  referrer int,
  home int,
  FOREIGN KEY (referrer) REFERENCES customers (id) ON DELETE SET NULL
);

CREATE TABLE addresses (
  id int PRIMARY KEY,
  customer int NOT NULL,
  city varchar(40) NOT NULL,
  FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE
);

ALTER TABLE customers ADD FOREIGN KEY (home) REFERENCES addresses (id) ON DELETE SET NULL;

CREATE TABLE products (
  sku varchar(20) PRIMARY KEY,
  title varchar(100) NOT NULL UNIQUE,
  price decimal(8,2) NOT NULL
);

CREATE TABLE orders (
  id int PRIMARY KEY,
  customer int NOT NULL,
  status varchar(10) NOT NULL,
  FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE
);

CREATE TABLE order_lines (
  order_id int NOT NULL,
  line int NOT NULL,
  sku varchar(20) NOT NULL,
  quantity int NOT NULL,
  PRIMARY KEY (order_id, line),
  FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE,
  FOREIGN KEY (sku) REFERENCES products (sku) ON UPDATE CASCADE
);
