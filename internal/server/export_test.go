package server

// Routes returns the roles and the parameters of each route, by its pattern. The latter are nil if it checks them itself.
func Routes() (roles, parameters map[string][]string) {
	roles, parameters = map[string][]string{}, map[string][]string{}
	for _, r := range (&Server{metrics: newCounters()}).routes() {
		roles[r.pattern] = []string{}
		for _, role := range r.roles {
			roles[r.pattern] = append(roles[r.pattern], string(role))
		}
		if len(r.parameters) == 0 || r.parameters[0] != ownParameters[0] {
			parameters[r.pattern] = append([]string{}, r.parameters...)
		}
	}
	return roles, parameters
}
