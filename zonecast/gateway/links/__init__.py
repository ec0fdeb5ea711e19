"""The connections that devices speak on."""
