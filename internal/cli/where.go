package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

const (
	typeHelp       = "only values of a type such as Reading, or of a major such as Reading_v1"
	asForWhereHelp = "the `version` or major in which --where sees each value"
)

// addWhereFlag adds --where. It refuses an empty expression, which would select everything,
// and is most likely an unset shell variable.
func addWhereFlag(cmd *cobra.Command, where *string) {
	const help = "only values for which an `expression` is true, such as 'value.percent < 20'"
	cmd.Flags().Func("where", help, func(text string) error {
		switch {
		case text == "":
			return errors.New("the expression is empty")
		case *where != "":
			return errors.New("give --where once, and join conditions with && or ||")
		}
		*where = text
		return nil
	})
}
