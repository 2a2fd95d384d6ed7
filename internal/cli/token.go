package cli

import (
	"context"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/server/client"
	"github.com/millrace-project/millrace/internal/server/token"
)

// tokenStore is this machine's tokens, or a server's.
type tokenStore interface {
	Create(context.Context, token.Request) (*token.Issued, error)
	List(context.Context) ([]token.Token, error)
	Revoke(ctx context.Context, name string) error
}

func tokenCommand(t *terminal) *cli.Command {
	command := func(name, args, usage string, action func(*cli.Context, *terminal, tokenStore) error, flags ...cli.Flag) *cli.Command {
		return &cli.Command{Name: name, ArgsUsage: args, Usage: usage, Flags: withServer(flags...), Action: func(c *cli.Context) error {
			if !onServer(c) {
				home := homeOf(c)
				defer home.Close()
				return action(c, t, token.Store{Home: home})
			}
			remote, err := connect(c)
			if err != nil {
				return err
			}
			return remoteError(action(c, t, client.Tokens{Client: remote}))
		}}
	}
	return &cli.Command{
		Name:  "token",
		Usage: "make, list and revoke the server's tokens",
		Subcommands: []*cli.Command{
			command("create", "NAME", "make a token, and print it once", createToken, jsonFlag(),
				&cli.StringFlag{Name: "role", Usage: "the `ROLE`: admin, author or reader"},
				switchFlag("inherit", "give it the modules of the revoked token of that name")),
			command("list", "", "list the valid tokens", listTokens, jsonFlag()),
			command("revoke", "NAME", "end a token at once; its modules stay", revokeToken),
		},
	}
}

func createToken(c *cli.Context, t *terminal, tokens tokenStore) error {
	name, err := argument(c, "")
	if err != nil {
		return err
	}
	if !c.IsSet("role") {
		return usageError(c, "give --role admin, author or reader")
	}
	issued, err := tokens.Create(c.Context, token.Request{Name: name, Role: token.Role(strings.ToLower(c.String("role"))), Inherit: c.Bool("inherit")})
	if err != nil {
		return err
	}
	t.say("Made the %s token %s. It is shown only this once.", issued.Role, issued.Name)
	return showAs(c, t, issued, issued.Secret+"\n")
}

func listTokens(c *cli.Context, t *terminal, tokens tokenStore) error {
	if err := noArguments(c); err != nil {
		return err
	}
	all, err := tokens.List(c.Context)
	if err != nil {
		return err
	}
	rows := [][]any{{"NAME", "ROLE", "CREATED"}}
	for _, one := range all {
		rows = append(rows, []any{one.Name, one.Role, one.Created.Format(time.RFC3339)})
	}
	return showAs(c, t, all, columns(rows...))
}

func revokeToken(c *cli.Context, t *terminal, tokens tokenStore) error {
	name, err := argument(c, "")
	if err == nil {
		err = tokens.Revoke(c.Context, name)
	}
	if err == nil {
		t.say("Revoked the token %s.", name)
	}
	return err
}
