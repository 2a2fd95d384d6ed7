package supervisor

import "testing"

func TestPasswordsAreFoundInURLs(t *testing.T) {
	for url, want := range map[string]string{
		"postgresql://u:pw@h:5432/db":              "pw",
		"jdbc:mysql://u:p:w@h/db":                  "p:w",
		"postgresql://u:p/w@h/db":                  "p/w",
		"jdbc:postgresql://h/db?user=u&password=x": "x",
		"host=h password=x dbname=d":               "x",
		"u:pw@tcp(h:3306)/db":                      "pw",
		"postgresql://u@h:5432/db":                 "",
		"jdbc:postgresql://h:5432/db":              "",
		"jdbc:sqlite:me@home.db":                   "",
	} {
		if got := secretPart("url", url, false); got != want {
			t.Errorf("%s: %q, want %q", url, got, want)
		}
	}
}
