// Package e2e tests Millrace from outside, against real databases. The tests read both
// ends with plain SQL, and share no code with the connectors that they check.
//
// TestRandomDatabases copies random schemas under random transactions and DDL. To run
// more seeds than the default, or one seed again:
//
//	go test ./internal/e2e -v -run TestRandomDatabases -seeds 200
//	go test ./internal/e2e -v -run TestRandomDatabases/mysql -first-seed 137 -seeds 1
//
// TestMaskedShop follows a busy shop through a masking guest while the job is killed.
package e2e
