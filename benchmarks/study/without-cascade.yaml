cascade: none
