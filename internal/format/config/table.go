package config

import (
	"encoding/json"
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// EncodeTable returns a table as JSON, with the keys that the ABI has frozen.
func EncodeTable(t *catalog.Table) (string, error) {
	text, err := json.Marshal(Tree{Value: (&abi.TableRequest{Table: t}).Tree().Get("table")})
	return string(text), err
}

// DecodeTable reads what EncodeTable wrote.
func DecodeTable(text string) (*catalog.Table, error) {
	doc, err := ParseJSON(text, nil)
	if err != nil {
		return nil, fmt.Errorf("a stored definition is damaged: %w", err)
	}
	request, err := abi.ReadTableRequest(abi.Map{}.With("table", doc.Root))
	if err == nil {
		err = request.Table.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("a stored definition is damaged: %w", err)
	}
	return request.Table, nil
}
