"""The gradient methods that black-box attribution is compared with."""
