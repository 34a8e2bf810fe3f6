package accounts

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vapi/vapi/chain"
	"github.com/vapi/vapi/internal/fault"
	"github.com/vapi/vapi/internal/store"
)

func account(name string, index uint32) Account {
	return Account{Name: name, Address: chain.Address{0xab, byte(index + 1)}, Index: index, CreatedAt: time.Unix(int64(index), 0).UTC()}
}

// withAccounts runs test in one transaction, on accounts with these names.
func withAccounts(t *testing.T, names []string, test func(tx *store.Tx, all []Account)) {
	t.Helper()
	t.Parallel()
	err := store.Open(t.TempDir()).Update(func(tx *store.Tx) error {
		for i, name := range names {
			if err := Add(tx, account(name, uint32(i))); err != nil {
				return err
			}
		}
		test(tx, All(tx))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, what string, err error, code fault.Code) {
	t.Helper()
	if (code == "" && err != nil) || (code != "" && !fault.Is(err, code)) {
		t.Errorf("%s: got %v, want code %q", what, err, code)
	}
}

func TestFind(t *testing.T) {
	withAccounts(t, []string{"main", "bot"}, func(tx *store.Tx, all []Account) {
		for typed, want := range map[string]string{"": "main", "BOT": "bot", all[1].Address.String(): "bot"} {
			if got, err := Find(tx, typed); err != nil || got.Name != want {
				t.Errorf("Find(%q) = %s, %v", typed, got.Name, err)
			}
		}
		pasted := "legal winner thank year"
		_, err := Find(tx, pasted)
		wantCode(t, "a phrase", err, CodeUnknown)
		if message := err.Error(); strings.Contains(message, pasted) || !strings.Contains(message, "main, bot") {
			t.Errorf("the error must list the accounts and not repeat the input: %s", message)
		}
	})
}

func TestFindInAnEmptyHome(t *testing.T) {
	withAccounts(t, nil, func(tx *store.Tx, _ []Account) {
		_, err := Find(tx, "")
		wantCode(t, "no account", err, CodeNone)
	})
}

func TestNamesAndAddressesAreUnique(t *testing.T) {
	withAccounts(t, []string{"main"}, func(tx *store.Tx, _ []Account) {
		wantCode(t, "the same address", Add(tx, account("other", 0)), CodeExists)
		wantCode(t, "the same name", Add(tx, account("main", 1)), CodeExists)
	})
}

func TestRemovalFreesTheNameAndNotTheIndex(t *testing.T) {
	withAccounts(t, []string{"main", "bot"}, func(tx *store.Tx, all []Account) {
		first, second := all[1], account("bot", 2)
		first.RemovedAt, second.RemovedAt = time.Unix(10, 0), time.Unix(20, 0)
		wantCode(t, "remove", Save(tx, first), "")
		if _, live := Lookup(tx, first.Address.String()); live || len(All(tx)) != 1 || NextIndex(tx) != 2 {
			t.Errorf("live %v, %d accounts, next index %d", live, len(All(tx)), NextIndex(tx))
		}
		wantCode(t, "add the name again", Add(tx, account("bot", 2)), "")
		wantCode(t, "remove that", Save(tx, second), "")
		for typed, want := range map[string]Account{"Bot": second, first.Address.String(): first} {
			if got, err := FindRemoved(tx, typed); err != nil || got.Address != want.Address {
				t.Errorf("FindRemoved(%s) = %s, %v", typed, got.Address, err)
			}
		}
		_, err := FindRemoved(tx, "main")
		wantCode(t, "a live account", err, CodeUnknown)
	})
}

func TestRenameRemembersFormerNames(t *testing.T) {
	withAccounts(t, []string{"main", "bot"}, func(tx *store.Tx, all []Account) {
		renamed, err := Rename(tx, all[1], "old-bot")
		wantCode(t, "rename", err, "")
		if _, found := Lookup(tx, "bot"); found {
			t.Error("the old name still finds it")
		}
		if holder, _ := FormerHolder(tx, all[0], "bot"); holder.Name != "old-bot" {
			t.Errorf("bot was formerly %q", holder.Name)
		}
		if _, found := FormerHolder(tx, renamed, "bot"); found {
			t.Error("an account's own former name counts as another's")
		}
		if back, _ := Rename(tx, renamed, "bot"); !slices.Equal(back.FormerNames, []string{"old-bot"}) {
			t.Errorf("former names: %v", back.FormerNames)
		}
	})
}

func TestDescends(t *testing.T) {
	withAccounts(t, []string{"main", "bot"}, func(tx *store.Tx, all []Account) {
		child, grandchild := account("child", 2), account("grandchild", 3)
		child.Maker, grandchild.Maker = all[1].Address, child.Address
		wantCode(t, "add", Add(tx, child), "")
		if bot := all[1].Address; !Descends(tx, grandchild, bot) || !Descends(tx, all[1], bot) {
			t.Error("bot must see itself and what was made from it")
		}
		if Descends(tx, all[0], all[1].Address) || Descends(tx, all[1], child.Address) {
			t.Error("an account sees its sibling or its maker")
		}
	})
}

func TestParseName(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("a", 32)
	for typed, want := range map[string]string{
		" Main\n": "main", "0-a": "0-a", longest: longest, longest + "a": "", "": "", "-a": "", "a b": "", "a_b": "", "é": "", "a/../b": "",
	} {
		if got, err := ParseName(typed); got != want || (err == nil) != (want != "") {
			t.Errorf("ParseName(%q) = %q, %v", typed, got, err)
		}
	}
}

func TestParseLabel(t *testing.T) {
	t.Parallel()
	if got, _ := ParseLabel(" night\n\x07shift "); got != "night shift" {
		t.Errorf("got %q", got)
	}
	_, err := ParseLabel(strings.Repeat("é", 80))
	wantCode(t, "80 characters", err, "")
	_, err = ParseLabel(strings.Repeat("é", 81))
	wantCode(t, "81 characters", err, CodeInvalidName)
}
