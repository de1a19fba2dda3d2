"""Tables, figures and the HTML page. It draws what `analysis` found, and decides nothing."""
