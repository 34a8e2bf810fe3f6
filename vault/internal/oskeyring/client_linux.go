package oskeyring

import (
	"github.com/zalando/go-keyring"
	secretservice "github.com/zalando/go-keyring/secret_service"
)

// clientEntry searches by the attribute "account", where go-keyring uses "username".
func clientEntry(entry string) (string, error) {
	if err := findBus(); err != nil {
		return "", err
	}
	store, err := secretservice.NewSecretService()
	if err != nil {
		return "", err
	}
	collection := store.GetLoginCollection()
	if err := store.Unlock(collection.Path()); err != nil {
		return "", err
	}
	items, err := store.SearchItems(collection, map[string]string{"service": clientService, "account": entry})
	if err != nil {
		return "", err
	}
	if len(items) == 0 {
		return "", keyring.ErrNotFound
	}
	session, err := store.OpenSession()
	if err != nil {
		return "", err
	}
	defer func() { _ = store.Close(session) }()
	if err := store.Unlock(items[0]); err != nil {
		return "", err
	}
	secret, err := store.GetSecret(items[0], session.Path())
	if err != nil {
		return "", err
	}
	return string(secret.Value), nil
}
