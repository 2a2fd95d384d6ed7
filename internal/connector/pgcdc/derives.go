package pgcdc

// Derives names a stream's generated columns and their inputs. The job then keeps the
// inputs, which a change may leave unsent, even if no transform or sink reads them.
func (s *source) Derives(stream int) (inputs, outputs []string) {
	l := s.layouts[stream]
	for i, c := range l.Columns {
		if c.Formula == nil {
			continue
		}
		outputs = append(outputs, l.table.Columns[i].Name)
		for _, in := range c.Formula.Inputs {
			if at := l.index(in.Num); at >= 0 {
				inputs = append(inputs, l.table.Columns[at].Name)
			}
		}
	}
	return inputs, outputs
}
