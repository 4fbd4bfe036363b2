"""Operations on a model of any family, which look the family up in the registry."""
