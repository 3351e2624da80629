package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/server/caller"
)

func tokenCommand() *cobra.Command {
	return group("token", "Manage static bearer tokens", tokenNewCommand(), tokenListCommand(), tokenRevokeCommand())
}

func tokenNewCommand() *cobra.Command {
	var (
		file     string
		token    auth.Token
		lifetime duration
	)
	cmd := &cobra.Command{
		Use:   "new",
		Short: "Make a token, print it once, and add its hash to a token file",
		Long: "Make a token, print it once, and add its hash to a token file.\n\n" +
			"A running server takes it at once. 'statestored token revoke' ends it.",
		Example: "  statestored token new --token-file tokens.jsonl --identity ops --scope admin\n" +
			"  statestored token new --token-file tokens.jsonl --identity 7 --scope 'write:Site.*.Sensor.{identity}.>'",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if lifetime > 0 {
				token.ExpiresAt = time.Now().Add(time.Duration(lifetime)).UTC().Truncate(time.Millisecond)
			}
			secret, err := auth.NewToken(file, token)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&file, "token-file", "", "the `file`, which is created if there is none")
	flags.StringVar(&token.Identity, "identity", "", "who the token stands for, as a producer, a consumer and an actor")
	flags.StringSliceVar(&token.Scopes, "scope", nil, caller.ScopeForms+"; repeat it for more")
	flags.StringVar(&token.Tenant, "tenant", "", `whose data it reaches (default "default")`)
	flags.Var(&lifetime, "expires-in", "how long it lasts, such as 90d (default for good)")
	require(cmd, "token-file", "identity", "scope")
	return cmd
}

func tokenListCommand() *cobra.Command {
	var (
		file string
		out  output
	)
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the tokens of a token file, without their secrets",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			tokens, err := auth.ListTokens(file)
			if err == nil && len(tokens) == 0 {
				notef(cmd, "%s has no tokens.", file)
			}
			out.w = cmd.OutOrStdout()
			printTokens(&out, tokens)
			return cmp.Or(out.flush(), err)
		},
	}
	cmd.Flags().StringVar(&file, "token-file", "", "the `file`")
	cmd.Flags().BoolVar(&out.asJSON, "json", false, "print JSON, one line for each token")
	limitEnvironment(cmd, "token-file")
	require(cmd, "token-file")
	return cmd
}

func tokenRevokeCommand() *cobra.Command {
	var (
		file     string
		selector auth.Selector
		out      output
	)
	cmd := &cobra.Command{
		Use:   "revoke",
		Short: "Revoke an identity's tokens",
		Long: "Revoke an identity's tokens, and list them.\n\n" +
			"Their lines in the token file become comments. A running server refuses them within a second.",
		Example: "  statestored token revoke --token-file tokens.jsonl --identity sensor-7",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			tokens, err := auth.RevokeTokens(file, selector)
			if err != nil {
				return err
			}
			notef(cmd, "Revoked %s.", plural(len(tokens), "token"))
			out.w = cmd.OutOrStdout()
			printTokens(&out, tokens)
			return out.flush()
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&file, "token-file", "", "the `file`")
	flags.StringVar(&selector.Identity, "identity", "", "whose tokens to revoke")
	flags.StringVar(&selector.Tenant, "tenant", "", "the tokens' tenant, if the identity has tokens in several")
	flags.StringVar(&selector.HashPrefix, "sha256", "",
		"only the token whose hash starts with these `digits`, which 'token list' shows")
	flags.BoolVar(&out.asJSON, "json", false, "print JSON, one line for each token")
	limitEnvironment(cmd, "token-file")
	require(cmd, "token-file", "identity")
	return cmd
}

func printTokens(out *output, tokens []auth.Token) {
	headings := []any{"IDENTITY", "TENANT", "SHA256", "EXPIRES", "SCOPES"}
	printTable(out, tokens, headings, func(token auth.Token) []any {
		expires := cmp.Or(formatTime(token.ExpiresAt), "never")
		if !token.ExpiresAt.IsZero() && token.ExpiresAt.Before(time.Now()) {
			expires += " (expired)"
		}
		shortHash := fmt.Sprintf("%.12s", token.SHA256)
		return []any{token.Identity, token.Tenant, shortHash, expires, strings.Join(token.Scopes, " ")}
	})
}
