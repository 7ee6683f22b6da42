"""Operations on whole arrays and frames that readers, engines and the runtime share."""
