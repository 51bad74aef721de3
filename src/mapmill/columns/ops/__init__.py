"""Operations on columns, and the kernels behind them."""
