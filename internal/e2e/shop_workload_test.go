package e2e

import (
	"context"
	"fmt"
	"time"
)

const shopCustomers = 2000

// fillShop makes customers who refer to earlier and later ones, and gives each a home and two orders.
func fillShop(db *database) {
	db.exec(`
		INSERT INTO products SELECT 'SKU-' || n, 'Product ' || n, n + 0.99 FROM generate_series(1, 50) n;
		INSERT INTO customers SELECT n, 'customer' || n || '@example.org', CASE WHEN n %% 3 > 0 THEN '202-555-' || 1000 + n END,
			CASE WHEN n %% 4 > 0 THEN 1 + n * 7 %% %[1]d END FROM generate_series(1, %[1]d) n;
		INSERT INTO addresses SELECT id, id, 'Tromsø' FROM customers;
		UPDATE customers SET home = id;
		INSERT INTO orders SELECT n, 1 + n %% %[1]d, 'new' FROM generate_series(1, 2 * %[1]d) n;
		INSERT INTO order_lines SELECT id, n, 'SKU-' || 1 + id * n %% 50, n FROM orders, generate_series(1, 2) n;
		CREATE INDEX ON orders (customer);
		ANALYZE`, shopCustomers)
}

// shopTransactions are what the shop's application does. In each, a and b are two different
// customers, item is a product's sku, and fresh is a number that nothing has used.
var shopTransactions = []string{
	// A customer signs up.
	`INSERT INTO customers VALUES (fresh, 'new' || fresh || '@example.org', '202-555-0100', a.id, NULL);
	 INSERT INTO addresses VALUES (fresh, fresh, 'Lima');
	 UPDATE customers SET home = fresh WHERE id = fresh`,
	// An order is placed.
	`INSERT INTO orders VALUES (fresh, a.id, 'new');
	 INSERT INTO order_lines VALUES (fresh, 1, item, 1), (fresh, 2, item, 2)`,
	// Orders are paid.
	`UPDATE orders SET status = 'paid' WHERE customer = a.id`,
	// Two customers trade emails.
	`UPDATE customers SET email = 'spare' WHERE id = a.id;
	 UPDATE customers SET email = a.email WHERE id = b.id;
	 UPDATE customers SET email = b.email WHERE id = a.id`,
	// A customer moves.
	`INSERT INTO addresses VALUES (fresh, a.id, 'Kyoto');
	 UPDATE customers SET home = fresh WHERE id = a.id;
	 DELETE FROM addresses WHERE id = a.home`,
	// A customer leaves, which cascades, and a new one takes the email.
	`DELETE FROM customers WHERE id = a.id;
	 INSERT INTO customers VALUES (fresh, a.email, NULL, b.id, NULL)`,
	// Two accounts are merged.
	`UPDATE orders SET customer = b.id WHERE customer = a.id;
	 DELETE FROM customers WHERE id = a.id;
	 UPDATE customers SET email = a.email WHERE id = b.id`,
	// A product gets another sku, which cascades.
	`UPDATE products SET sku = 'SKU-' || fresh, price = price + 1 WHERE sku = item`,
}

// runShop commits random transactions until ctx ends.
func runShop(ctx context.Context, db *database, d *dice) error {
	for fresh := 1_000_000; ctx.Err() == nil; fresh++ {
		// Changes to the first few customers meet each other within one commit of the job.
		a := d.IntN(pick(d, []int{10, shopCustomers / 2}))
		statement := fmt.Sprintf(`DO $$ DECLARE a customers; b customers; item text; fresh int := %d; BEGIN
			SELECT * INTO STRICT a FROM customers ORDER BY id OFFSET %d LIMIT 1;
			SELECT * INTO STRICT b FROM customers ORDER BY id OFFSET %d LIMIT 1;
			SELECT sku INTO STRICT item FROM products ORDER BY title OFFSET %d LIMIT 1;
			%s;
		END $$`, fresh, a, a+1+d.IntN(5), d.IntN(50), pick(d, shopTransactions))
		if err := db.try(statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}
