program hello;
begin
  writeln('Hello');
end.
