package codec

// Doc returns the doc attribute of a record, enum or fixed, or "" if it has none.
func (n *Node) Doc() string { return docOf(n.source) }

// Doc returns the field's doc attribute, or "" if it has none.
func (f *Field) Doc() string { return docOf(f.source) }

// DefaultJSON returns the field's default as JSON, or "" if it has none.
func (f *Field) DefaultJSON() string { return normalizedJSON(f.defaultValue) }

// IsComputable reports whether l is a decimal with few enough digits to be converted to a number quickly.
func (l Logical) IsComputable() bool { return l.Meaning == Decimal && l.Precision <= maxDigits }
