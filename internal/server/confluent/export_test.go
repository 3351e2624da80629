package confluent

// Routes returns the name of each route, such as "GET /subjects".
func Routes() (names []string) {
	for _, rt := range routes {
		names = append(names, rt.method+" "+rt.path)
	}
	return names
}
