// Package codec parses Avro schemas, compares them, and validates and converts their values. The work that it does
// is bounded on any input, and its errors name the field at fault. docs/architecture.md says why the existing Avro
// libraries are not enough.
//
// [Parse] turns a schema's JSON into a [Schema], which is a graph of [Node] values, one for each type. Everything
// else follows that graph. Values are never decoded into Go structs or maps: they go straight from one encoding to
// another.
//
//	binary                       checked by    Schema.Validate
//	binary → JSON                converted by  Schema.AppendJSON
//	JSON → binary                converted by  Schema.FromJSON
//	binary → a reader's binary   converted by  Compare, then Resolver.Resolve
//
// # Files
//
// What a schema is:
//
//	schema.go           Schema, and the functions that make one
//	node.go             Node and Field, the graph of a schema's types
//	logical.go          logical types, such as decimal and timestamp-millis
//	annotation.go       attributes that state a meaning although Avro does not act on them
//	parts.go            an iterator over all the types and fields of a schema
//
// Reading and writing a schema's JSON:
//
//	parse.go            the parser: references, arrays, maps and unions
//	parse_named.go      the parser: definitions of records, enums and fixed types
//	parse_file.go       files that hold several types: arrays and protocols
//	default.go          checking and encoding the defaults of fields
//	default_numeral.go  finding a decimal's default that was written as a number by mistake
//	ignored.go          finding attributes that Avro ignores, for warnings
//	describe.go         a type's docs and defaults, for other packages
//	print.go            writing a graph back as JSON
//
// Comparing two schemas:
//
//	compare.go          Avro's resolution rules, which give a plan and a list of mismatches
//	compare_record.go   those rules for the fields of records
//	compare_union.go    those rules for the branches of unions
//	mismatch.go         Mismatch and Disagreement, which a comparison reports
//	resolve.go          following the plan to rewrite a writer's value for a reader
//	diff.go             listing all differences, for people
//	equivalence.go      telling whether two schemas say the same
//	counterpart.go      pairing the fields and branches of two majors, for conversions
//	loss.go             finding what a resolution would drop
//
// Binary values:
//
//	binary.go           writing Avro's primitives
//	cursor.go           reading a value that is known to be valid
//	walk.go             the walker, which validates a value and can write JSON in the same pass
//	walk_primitive.go   the walker: numbers, strings and bytes
//	walk_collection.go  the walker: arrays and maps
//	path.go             picking one field out of a value
//	digest.go           hashing a value, whatever its layout
//
// JSON values (docs/json.md describes the format):
//
//	json.go             the forms of JSON, and the functions that convert to and from them
//	tojson_scalar.go    writing numbers and bytes as JSON, for the walker
//	fromjson.go         the encoder, which turns JSON into binary: records, arrays and maps
//	fromjson_scalar.go  the encoder: all types that hold no other type
//	fromjson_union.go   the encoder: choosing a union's branch
//	union_json.go       when a union's value needs a tag, for both directions
//	patch.go            merging a JSON Merge Patch into a binary value
//	number.go           reading JSON numbers exactly
//	decimal.go          decimals, in both directions
//	time.go             dates, times and timestamps, in both directions
//
// Used throughout:
//
//	limits.go           limits on size and depth, and the budget that bounds the work on a value
//	errors.go           errors that carry the path of a field
package codec
