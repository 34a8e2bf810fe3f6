package keyfile

import (
	"os"
	"reflect"
	"testing"
)

// No change to a vault's bytes both passes and says something else.
func FuzzVaultFile(f *testing.F) {
	data, err := os.ReadFile("../../testdata/v1/keys.json")
	var sound File
	if err != nil || sound.parse(data) != nil {
		f.Fatal("the sample vault does not open", err)
	}
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var changed File
		if changed.parse(data) == nil && !reflect.DeepEqual(changed.doc, sound.doc) {
			t.Fatalf("an altered vault passes: %s", data)
		}
	})
}
