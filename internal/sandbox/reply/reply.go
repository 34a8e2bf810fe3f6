// Package reply writes the HTTP replies that the sandbox's services share.
package reply

import (
	"encoding/json"
	"net/http"
)

// JSON answers with a status and a JSON body.
func JSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only when the caller has left
}
