package executor

// Definer is a Sink that can say, for a plan, how it would set up its tables.
type Definer interface {
	// DDL returns the statements that Open would run, with no secret in them.
	DDL() []string
}

// DDL returns the statements with which a sink would set up its tables, or nil.
func (s *Stage) DDL() []string {
	if d, ok := s.sink.(Definer); ok {
		return d.DDL()
	}
	return nil
}
